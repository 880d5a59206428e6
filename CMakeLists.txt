cmake_minimum_required(VERSION 3.22)

# The version is that of the changelog's first numbered heading.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS CHANGELOG.md)
file(STRINGS CHANGELOG.md heading REGEX "^## [0-9]+\\.[0-9]+\\.[0-9]+( |$)" LIMIT_COUNT 1)
if(NOT heading MATCHES "^## ([0-9.]+)")
  message(FATAL_ERROR "CHANGELOG.md has no heading of the form `## X.Y.Z`, from which the version comes")
endif()
project(credproxy VERSION ${CMAKE_MATCH_1} LANGUAGES C)

option(BUILD_TESTING "Build the unit tests, which need Criterion" ON)
option(CREDPROXY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CREDPROXY_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(CREDPROXY_WERROR "Treat warnings as errors" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(CheckIPOSupported)
include(cmake/embed_folder.cmake)

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_C_FLAGS_RELEASE "-O2") # without NDEBUG: assertions stay on

include_directories("${PROJECT_SOURCE_DIR}")
add_compile_definitions(_GNU_SOURCE CREDPROXY_VERSION="${PROJECT_VERSION}")
# Callbacks have fixed signatures, and trailing members of an initializer are zero on purpose.
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
  -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
  -fPIE -fstack-protector-strong -fstack-clash-protection "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
set(hardened_linking LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)
add_link_options(-pie ${hardened_linking})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fcf-protection)
endif()
if(CREDPROXY_WERROR)
  add_compile_options(-Werror)
endif()
if(CREDPROXY_SANITIZE)
  add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # The tests start thousands of processes, which start sooner with the sanitizers linked in, as clang has them.
  add_link_options("$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
elseif(CREDPROXY_SANITIZE_THREADS)
  add_compile_options(-g -fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3.0)
pkg_check_modules(PROXY_LIBRARIES REQUIRED IMPORTED_TARGET libevent_core jansson)
pkg_check_modules(WORKER_LIBRARIES REQUIRED IMPORTED_TARGET libnghttp2>=1.52 libcares zlib)
pkg_check_modules(NETPOLICY_LIBRARIES REQUIRED IMPORTED_TARGET libnftnl libmnl fuse3>=3.11)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5.4)

# A library of all the code in and below a folder, so that the tests link the same code as the programs.
function(add_folder library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.c")
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${library} STATIC ${sources})
  target_link_libraries(${library} PUBLIC ${ARGN})
endfunction()

# Puts a file into `library`, as embed.cmake describes. `source` is its path, or the target that builds it.
function(embed library name source)
  set(input "${source}")
  if(TARGET "${source}")
    set(input $<TARGET_FILE:${source}>)
  endif()
  set(script "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
  add_custom_command(OUTPUT ${name}.c DEPENDS "${source}" "${script}" COMMAND "${CMAKE_COMMAND}" -DNAME=${name}
    "-DINPUT=${input}" -DOUTPUT=${name}.c -P "${script}")
  target_sources(${library} PRIVATE "${PROJECT_BINARY_DIR}/${name}.c")
endfunction()

add_folder(base_code base)
add_folder(init_code init base_code)
add_folder(conf_code conf base_code PkgConfig::YAML)
add_folder(certs_code certs base_code PkgConfig::OPENSSL)
add_folder(ssh_code ssh base_code PkgConfig::OPENSSL)
add_folder(common_code proxy/common conf_code certs_code PkgConfig::PROXY_LIBRARIES Threads::Threads)
add_folder(keeper_code proxy/keeper common_code)
add_folder(worker_code proxy/worker common_code PkgConfig::WORKER_LIBRARIES)
add_folder(proxy_code proxy/commands keeper_code worker_code ssh_code)
add_folder(netpolicy_code netpolicy init_code conf_code certs_code ssh_code PkgConfig::NETPOLICY_LIBRARIES)
embed_folder(conf_code preset conf/presets)
embed_folder(netpolicy_code agent netpolicy/agent/built_in)
embed(netpolicy_code server_tokens "${PROJECT_SOURCE_DIR}/netpolicy/agent/server_tokens.yaml")
embed(conf_code built_in_prices "${PROJECT_SOURCE_DIR}/conf/prices.yaml")

add_executable(compile-filters filters/container.c filters/main.c filters/sandbox.c filters/services.c)
target_link_libraries(compile-filters PRIVATE PkgConfig::SECCOMP)
add_custom_command(OUTPUT filter_programs.c COMMAND compile-filters filter_programs.c DEPENDS compile-filters)
target_sources(base_code PRIVATE "${PROJECT_BINARY_DIR}/filter_programs.c")

add_library(guest-preload MODULE netpolicy/runtimes/preload/main.c)
set_target_properties(guest-preload PROPERTIES COMPILE_OPTIONS "-fPIC;-fno-stack-protector" LINK_OPTIONS "-s;-nostartfiles")
embed(netpolicy_code guest_preload guest-preload)

# Sanitizers cannot be linked into a static program, so init's code is compiled a second time without them. The
# unit tests run init_code, which has them.
add_folder(static_base_code base)
target_sources(static_base_code PRIVATE "${PROJECT_BINARY_DIR}/filter_programs.c")
add_dependencies(static_base_code base_code) # which makes that file
add_folder(static_init_code init static_base_code)
add_executable(netpolicy-init init/main.c)
set_target_properties(netpolicy-init PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set_property(TARGET netpolicy-init static_init_code static_base_code APPEND PROPERTY
  COMPILE_OPTIONS -fno-sanitize=all -Os -ffunction-sections -fdata-sections)
set_property(TARGET static_init_code static_base_code PROPERTY EXPORT_COMPILE_COMMANDS OFF)
set_property(TARGET netpolicy-init PROPERTY LINK_OPTIONS
  -static-pie -fno-sanitize=all -s ${hardened_linking} LINKER:--gc-sections)
if(CREDPROXY_WERROR) # the linker warns of each function of libc that would load an NSS module
  target_link_options(netpolicy-init PRIVATE LINKER:--fatal-warnings)
endif()
target_link_libraries(netpolicy-init PRIVATE static_init_code)
embed(netpolicy_code init_program netpolicy-init)

add_executable(credproxy proxy/main.c)
add_executable(netpolicy netpolicy/main.c)
add_executable(netpolicy-oci netpolicy/oci/main.c)
target_link_libraries(credproxy PRIVATE proxy_code)
target_link_libraries(netpolicy PRIVATE netpolicy_code)
target_link_libraries(netpolicy-oci PRIVATE netpolicy_code)

# Linking all of the worker with nothing of the keeper fails if it calls a secret store or the CA.
file(CONFIGURE OUTPUT empty_main.c CONTENT "int main(void) { return 0; }\n")
add_executable(worker-alone "${PROJECT_BINARY_DIR}/empty_main.c")
set_target_properties(worker-alone PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_libraries(worker-alone PRIVATE -Wl,--whole-archive worker_code common_code -Wl,--no-whole-archive)

install(TARGETS credproxy netpolicy netpolicy-oci)
include(cmake/packaging.cmake)

if(BUILD_TESTING)
  pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
  file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/unit/*.c)
  add_executable(unit-tests ${unit_tests})
  target_compile_options(unit-tests PRIVATE -Wno-missing-prototypes)
  target_link_libraries(unit-tests PRIVATE proxy_code netpolicy_code PkgConfig::CRITERION)
  enable_testing()
  add_test(NAME unit COMMAND unit-tests)
endif()
if(BUILD_TESTING OR CREDPROXY_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
