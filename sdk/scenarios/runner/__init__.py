"""Plays the scenarios against each SDK, through a fault proxy and a real server."""
