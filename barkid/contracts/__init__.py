"""What plugins are written against: data types, the five kinds of component, and the hooks."""
