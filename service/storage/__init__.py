"""All the SQL. The same statements run on SQLite and PostgreSQL."""
