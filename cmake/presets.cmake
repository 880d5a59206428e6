# Turns conf/presets/*.yaml into the table that conf/presets/built_in.h declares.
function(generate_presets output)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/conf/presets/*.yaml")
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

const struct preset_file preset_files[] = {
@rows@};
const size_t preset_file_count = @count@;
]])
endfunction()
