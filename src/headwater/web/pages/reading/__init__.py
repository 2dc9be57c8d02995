"""The pages for reading, following and writing feeds."""
