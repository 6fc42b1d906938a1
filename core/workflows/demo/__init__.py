"""The demo: a simulated university, whose lists, contacts and experiment go through the same workflows as real ones."""
