"""A fit's way from its submission, through a worker, to its end."""
