"""What there is still reason to believe."""
