"""Any env that fits a table, as a gymnax env."""
