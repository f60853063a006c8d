"""What the product does, as plain functions. A page and its JSON twin call the same one."""
