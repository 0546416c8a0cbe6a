"""What the machines of a shared farm exchange through its server: history, orders and schedules."""
