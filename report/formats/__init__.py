"""A document as HTML, Markdown and LaTeX, and its tables as data files."""
