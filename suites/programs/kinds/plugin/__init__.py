"""This folder goes on the path of a user's pytest, so it holds nothing but the plugin."""
