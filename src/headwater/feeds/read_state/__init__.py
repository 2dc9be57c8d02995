"""What each person has read: a mark on each subscription, and the exceptions to it."""
