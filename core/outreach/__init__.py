"""Staff activity: the contact log, the weekly queue, the playbook and message templates."""
