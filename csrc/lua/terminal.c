// Line editing with libedit. lua/weft/repl/input.lua decides what the lines mean.
#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "lua/binding.h"

enum { HISTORY_LENGTH = 1000, PROMPT_ARGUMENT = 1, COMPLETER_ARGUMENT = 2 };
static const wchar_t PASTE_END[] = L"\033[201~";

static struct {
  EditLine *line;
  History *history;
  locale_t utf8;  // in use only around libedit's calls, since Lua's patterns follow the locale too
  lua_State *L;   // during edit_line
  const char *prompt;
} editor;

static const char *current_prompt(EditLine *line) {
  (void)line;
  return editor.prompt;
}

// The completer takes the text before the cursor, and returns what to insert and what to list below the line.
static unsigned char complete(EditLine *line, int key) {
  (void)key;
  lua_State *L = editor.L;
  const LineInfo *typed = el_line(line);
  int top = lua_gettop(L);
  lua_pushvalue(L, COMPLETER_ARGUMENT);
  lua_pushlstring(L, typed->buffer, typed->cursor - typed->buffer);
  unsigned char outcome = CC_ERROR;
  if (lua_pcall(L, 1, 2, 0) == 0) {
    if (lua_isstring(L, -2) && el_insertstr(line, lua_tostring(L, -2)) == 0) outcome = CC_REFRESH;
    if (lua_isstring(L, -1) && printf("\n%s\n", lua_tostring(L, -1)) > 0) outcome = CC_REDISPLAY;
  }
  lua_settop(L, top);
  return outcome;
}

// A terminal brackets pasted text, which then goes into the line whole, with its line ends and tabs.
static unsigned char paste(EditLine *line, int key) {
  (void)key;
  wchar_t letter[2] = {0}, previous = 0;
  for (size_t matched = 0; PASTE_END[matched]; previous = letter[0]) {
    if (el_wgetc(line, letter) != 1) return CC_ERROR;
    matched = letter[0] == PASTE_END[matched] ? matched + 1 : letter[0] == PASTE_END[0];
    if (matched == 0 && !(letter[0] == L'\n' && previous == L'\r'))
      el_winsertstr(line, letter[0] == L'\r' ? L"\n" : letter);
  }
  return CC_REFRESH;
}

static History *load_history(const char *path) {
  History *entries = history_init();
  if (!entries) return NULL;
  HistEvent event;
  history(entries, &event, H_SETSIZE, HISTORY_LENGTH);
  history(entries, &event, H_SETUNIQUE, 1);
  if (path) history(entries, &event, H_LOAD, path);
  return entries;
}

static void bind_keys(EditLine *line) {
  static const char *const bindings[][2] = {
      {"^I", "weft-complete"},       {"\033[200~", "weft-paste"},        {"^R", "em-inc-search-prev"},
      {"^W", "ed-delete-prev-word"}, {"\033[3~", "ed-delete-next-char"}, {"\033[1~", "ed-move-to-beg"},
      {"\033[4~", "ed-move-to-end"}, {"\033[1;5C", "em-next-word"},      {"\033[1;5D", "ed-prev-word"}};
  el_set(line, EL_EDITOR, "emacs");
  el_set(line, EL_ADDFN, "weft-complete", "Complete a name", complete);
  el_set(line, EL_ADDFN, "weft-paste", "Take pasted text", paste);
  for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
    el_set(line, EL_BIND, bindings[i][0], bindings[i][1], NULL);
  el_set(line, EL_SETTY, "-d", "-inlcr", "-icrnl", NULL);  // so that a pasted CR LF is known for one line end
  el_source(line, NULL);
}

// (history file or nil); returns false unless both input and output are a terminal
static int open_editor(lua_State *L) {
  const char *path = luaL_optstring(L, 1, NULL);
  if (!editor.line && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) {
    editor.utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(editor.utf8);
    editor.history = load_history(path);
    editor.line = editor.history ? el_init("weft", stdin, stdout, stderr) : NULL;
    if (editor.line) {
      el_set(editor.line, EL_SIGNAL, 1);
      el_set(editor.line, EL_PROMPT, current_prompt);
      el_set(editor.line, EL_HIST, history, editor.history);
      bind_keys(editor.line);
    }
    uselocale(before);
  }
  lua_pushboolean(L, editor.line != NULL);
  return 1;
}

// (prompt, completer, keys typed ahead); returns the line, or false after Ctrl-C, or nil at the end of the input
static int edit_line(lua_State *L) {
  const char *prompt = luaL_checkstring(L, PROMPT_ARGUMENT), *ahead = luaL_checkstring(L, 3);
  if (!editor.line || editor.L) return luaL_error(L, "the line editor is not ready");
  editor.L = L;
  editor.prompt = prompt;
  locale_t before = uselocale(editor.utf8);
  el_resize(editor.line);
  el_set(editor.line, EL_PREP_TERM, 1);  // before the prompt shows, or a quick Ctrl-D would be lost
  if (*ahead) el_push(editor.line, ahead);
  int length = 0;
  errno = 0;
  const char *text = el_gets(editor.line, &length);
  bool cancelled = !text && length < 0 && errno == EINTR;
  uselocale(before);
  editor.L = NULL;
  if (cancelled)
    lua_pushboolean(L, false);
  else
    lua_pushstring(L, text);
  return 1;
}

// (text, history file or nil). The file is read again first, since another prompt may have added to it.
static int remember(lua_State *L) {
  const char *text = luaL_checkstring(L, 1), *path = luaL_optstring(L, 2, NULL);
  if (!editor.line) return 0;
  locale_t before = uselocale(editor.utf8);
  HistEvent event;
  history(editor.history, &event, H_ENTER, text);
  History *saved = path ? load_history(path) : NULL;
  if (saved) {
    history(saved, &event, H_ENTER, text);
    history(saved, &event, H_SAVE, path);
    history_end(saved);
  }
  uselocale(before);
  return 0;
}

// (wait); returns some bytes of standard input: none if none are ready, false after Ctrl-C, and nil at its end
static int read_input(lua_State *L) {
  char bytes[4096];
  if (editor.line) el_set(editor.line, EL_PREP_TERM, 1);
  int ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, lua_toboolean(L, 1) ? -1 : 0);
  ssize_t count = ready > 0 ? read(STDIN_FILENO, bytes, sizeof bytes) : ready;
  bool cancelled = count < 0 && errno == EINTR;
  if (editor.line) el_set(editor.line, EL_PREP_TERM, 0);
  if (cancelled)
    lua_pushboolean(L, false);
  else if (count > 0 || ready == 0)
    lua_pushlstring(L, bytes, count);
  else
    lua_pushnil(L);
  return 1;
}

// These go without the guard, which might run one twice.
void open_terminal(lua_State *L) {
  static const luaL_Reg functions[] = {{"open_editor", open_editor},
                                       {"edit_line", edit_line},
                                       {"remember_line", remember},
                                       {"read_input", read_input},
                                       {0}};
  luaL_setfuncs(L, functions, 0);
}
