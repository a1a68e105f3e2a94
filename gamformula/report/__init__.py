"""Frames to text, HTML, LaTeX, Markdown, CSV, Word and plots."""
