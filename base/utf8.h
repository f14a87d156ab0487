/* base/utf8.h: checks and escapes UTF-8. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of the valid UTF-8 character at text, which has `size` bytes left; else 0. */
size_t utf8_length(const char *text, size_t size);
bool utf8_valid(const char *text, size_t size);

/* Copies `size` bytes, writing each NUL and each byte that is not UTF-8 as \xNN, and adds a NUL.
 * Returns the length of the whole result, as snprintf() does; a cut falls between characters. */
size_t utf8_escape(char *out, size_t out_size, const char *text, size_t size);
/* The same for a name, where no two texts may become one: backslashes that could be taken for the
 * start of such an escape, or for part of one, are doubled. `text` has no NUL. */
size_t utf8_escape_name(char *out, size_t out_size, const char *text, size_t size);
