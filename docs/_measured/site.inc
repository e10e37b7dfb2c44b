Not measured yet.
