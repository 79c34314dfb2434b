"""What each page asks, and hands to its template."""
