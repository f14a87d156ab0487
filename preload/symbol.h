/* preload/symbol.h: names an address of this process, with no lock and no malloc(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SYMBOL_SIZE 128

/* Call it first, where dlsym() is safe. */
void symbol_prepare(void);
bool symbol_is_in_file(uintptr_t address);
/* "name", or with no symbol "FILE+0xOFFSET". A variable's member is "name+0xOFFSET". Returns false
 * if the address is in no file, as on the heap. It reads the file, and changes errno. */
bool symbol_name(uintptr_t address, char out[SYMBOL_SIZE]);
