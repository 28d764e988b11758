terraform import system_alternative.editor db1:editor
