"""Open Data Contract Standard 3.1.0: validates contracts, holds the catalog to them, and exports them."""
