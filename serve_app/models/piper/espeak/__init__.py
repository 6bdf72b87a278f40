"""Runs espeak, which some texts crash, in processes of its own."""
