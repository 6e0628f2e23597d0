"""Charts as data. The page and the HTML report draw them with the same script."""
