"""Run folders, the LATEST pointer, and what else is kept between runs."""
