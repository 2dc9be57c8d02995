"""The small models that come with Headwater. Each works in a child process of low priority."""
