cmake_minimum_required(VERSION 3.22)
project(credproxy VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the unit tests, which need Criterion" ON)
option(CREDPROXY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CREDPROXY_WERROR "Treat warnings as errors" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(CheckIPOSupported)
include(cmake/presets.cmake)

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
add_link_options(-pie LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fcf-protection)
endif()
if(CREDPROXY_WERROR)
  add_compile_options(-Werror)
endif()
if(CREDPROXY_SANITIZE)
  add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3.0)
pkg_check_modules(PROXY_LIBRARIES REQUIRED IMPORTED_TARGET libevent_core libnghttp2>=1.52 libcares jansson zlib)
pkg_check_modules(NETPOLICY_LIBRARIES REQUIRED IMPORTED_TARGET libnftnl libmnl)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5.4)

# Each folder is a library, so that the unit tests link the same code as the programs.
function(add_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.c")
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name}_code STATIC ${sources})
  target_link_libraries(${name}_code PUBLIC ${ARGN})
endfunction()

add_folder(base)
add_folder(conf base_code PkgConfig::YAML)
add_folder(certs base_code PkgConfig::OPENSSL)
add_folder(proxy conf_code certs_code PkgConfig::PROXY_LIBRARIES Threads::Threads)
add_folder(netpolicy conf_code certs_code PkgConfig::NETPOLICY_LIBRARIES)
generate_presets("${PROJECT_BINARY_DIR}/presets.c")
target_sources(conf_code PRIVATE "${PROJECT_BINARY_DIR}/presets.c")

add_executable(compile-filters filters/main.c filters/sandbox.c filters/services.c)
target_link_libraries(compile-filters PRIVATE PkgConfig::SECCOMP)
add_custom_command(OUTPUT filter_programs.c COMMAND compile-filters filter_programs.c DEPENDS compile-filters)
target_sources(base_code PRIVATE "${PROJECT_BINARY_DIR}/filter_programs.c")

add_library(guest-preload MODULE netpolicy/runtimes/preload/main.c)
set_target_properties(guest-preload PROPERTIES COMPILE_OPTIONS "-fPIC;-fno-stack-protector" LINK_OPTIONS "-s;-nostartfiles")
add_custom_command(OUTPUT guest_preload.c DEPENDS guest-preload COMMAND "${CMAKE_COMMAND}" -DNAME=guest_preload
  -DINPUT=$<TARGET_FILE:guest-preload> -DOUTPUT=guest_preload.c -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
target_sources(netpolicy_code PRIVATE "${PROJECT_BINARY_DIR}/guest_preload.c")

add_executable(credproxy proxy/main.c)
add_executable(netpolicy netpolicy/main.c)
target_link_libraries(credproxy PRIVATE proxy_code)
target_link_libraries(netpolicy PRIVATE netpolicy_code)

configure_file(packaging/netpolicy.apparmor.in netpolicy.apparmor @ONLY)
install(TARGETS credproxy netpolicy)
install(FILES conf/policy.example.yaml "${PROJECT_BINARY_DIR}/netpolicy.apparmor"
  DESTINATION "${CMAKE_INSTALL_DATADIR}/credproxy")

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
