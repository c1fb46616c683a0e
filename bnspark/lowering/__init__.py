"""From the user's network to the kernel's. Whatever the kernel needs in another form is rewritten here."""
