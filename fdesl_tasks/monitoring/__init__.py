"""What people see of a stream: its status, its page and its alerts."""
