/* For the linker: takes the initialisers of a template's global variables from the loader, within which an
   error would end the process. entry.hpp calls them instead. */
SECTIONS {
  .tmbpy_globals : ALIGN(8) {
    HIDDEN(tmbpy_globals_begin = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    HIDDEN(tmbpy_globals_end = .);
  }
} INSERT BEFORE .dynamic;
