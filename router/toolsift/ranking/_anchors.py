"""Texts that are embedded like tools, and that requests are measured against."""

# Training puts a message that needs no tool near the first, and text that asks for nothing, such
# as a signature or a line of a log, near the second.
NO_TOOL_ANCHOR = "answer in words: Chat, explain or reason from general knowledge, with no tool."
BACKGROUND_ANCHOR = "background: A notice, a log or boilerplate that asks for nothing."

# Encoders differ in the cosine that they give unrelated texts. A request's mean cosine to these
# is its zero.
UNRELATED = (
    "tune piano: Schedule a piano tuning.",
    "get tide table: Tide heights for a harbour.",
    "delete glossary term: Remove a word from the glossary.",
    "list beehives: Show the hives in an apiary.",
    "convert knitting pattern: Resize a pattern for another yarn.",
    "update telescope firmware: Install a new version on the mount.",
    "search fossils: Find specimens by era.",
    "create crossword: Build a puzzle from clues.",
)

# The tools of an agent's own workspace. A task relies on them and seldom says so. Reading is first
# and running last.
WORKSPACE_ROLES = (
    "read file: Read the contents of a local text file. (path)",
    "edit file: Replace text in an existing local file. (path, old text, new text)",
    "write file: Create or overwrite a local file with the given content. (path, content)",
    "list directory: List the files and folders in a local directory. (path)",
    "run command: Execute a shell command in the terminal and return its output. (command)",
)
