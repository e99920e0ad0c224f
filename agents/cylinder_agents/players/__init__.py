"""Every agent that a user can name, and how a name becomes one."""
