"""The home page: a folder's runs, and audits that are started in the browser."""
