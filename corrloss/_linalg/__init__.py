"""The operator protocol, and the distances and products from which K and F are built."""
