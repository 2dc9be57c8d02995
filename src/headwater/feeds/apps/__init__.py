"""A project as reading apps see it: subscriptions in folders, and articles that each belong to one of them.

An app keeps one row for an id, under one subscription. So each prompt feed is shown as a subscription,
and its picks are articles with ids of their own, which share read state with the items that they point to.
"""
