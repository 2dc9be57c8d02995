"""Following and unfollowing, a subscription's settings, and moving in and out."""
