"""What each plot shows, as plain data for matplotlib and the widget alike."""
