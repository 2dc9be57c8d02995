"""Live sources: cooldowns, and the chunks that are kept between pages."""
