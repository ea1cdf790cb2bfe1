"""Taxa and their names: genus, family, synonyms, and what people call them."""
