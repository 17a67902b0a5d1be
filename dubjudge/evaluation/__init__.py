"""How well a judge agrees with labels: metrics, their intervals, and their report."""
