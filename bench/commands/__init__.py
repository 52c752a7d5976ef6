"""The commands of `python -m bench`. Each prints Markdown and says whether its checks passed."""
