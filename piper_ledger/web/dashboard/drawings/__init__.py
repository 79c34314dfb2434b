"""The geometry of graphs and plots. Templates turn it into SVG, and so escape its text."""
