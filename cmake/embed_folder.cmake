# Gives `library` the YAML files of a folder as KIND_files and KIND_file_count, as conf/presets/built_in.h has them.
function(embed_folder library kind folder)
  set(output "${PROJECT_BINARY_DIR}/${kind}_files.c")
  target_sources(${library} PRIVATE "${output}")
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.yaml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(rows "")
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    file(READ "${file}" hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
    string(APPEND rows "    {\"${name}\", \"${text}\"},\n")
  endforeach()
  list(LENGTH files count)
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "conf/presets/built_in.h"

const struct preset_file @kind@_files[] = {
@rows@};
const size_t @kind@_file_count = @count@;
]])
endfunction()
