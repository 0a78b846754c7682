"""From a Plan to text, through templates/."""
