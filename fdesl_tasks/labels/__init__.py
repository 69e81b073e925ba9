"""Labels: their files, their rows, the quality that they measure, and the requests for them."""
