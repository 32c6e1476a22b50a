std = "min"
read_globals = { package = { fields = { "searchpath" } }, math = { fields = { "log" } } }
max_comment_line_length = 120
files["spec"] = { std = "+busted" }
files["lua/meta"] = { max_comment_line_length = false }
