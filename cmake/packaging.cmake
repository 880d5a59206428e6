# What is installed beside the programs, and the Debian package.
set(packaging "${PROJECT_SOURCE_DIR}/packaging")
set(described "${PROJECT_BINARY_DIR}/described")
file(MAKE_DIRECTORY "${described}")

# The manual pages and the schema are the programs' own words.
foreach(program credproxy netpolicy netpolicy-oci)
  add_custom_command(OUTPUT "${described}/${program}.1" DEPENDS ${program} "${packaging}/make-manual"
    COMMAND "${packaging}/make-manual" $<TARGET_FILE:${program}> ${PROJECT_VERSION} "${described}/${program}.1"
    VERBATIM)
  install(FILES "${described}/${program}.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endforeach()
foreach(program credproxy netpolicy)
  install(FILES "${packaging}/completion.bash" RENAME ${program}
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
endforeach()
add_custom_command(OUTPUT "${described}/policy.schema.json" DEPENDS credproxy
  COMMAND credproxy schema > "${described}/policy.schema.json" VERBATIM)
add_custom_target(descriptions ALL DEPENDS "${described}/credproxy.1" "${described}/netpolicy.1"
  "${described}/netpolicy-oci.1" "${described}/policy.schema.json")

install(FILES conf/policy.example.yaml "${described}/policy.schema.json"
  DESTINATION "${CMAKE_INSTALL_DATADIR}/credproxy")
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The profile names the program's path, and the prefix is not known until installation.
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
  get_filename_component(BINDIR \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  get_filename_component(profile \"${CMAKE_INSTALL_DATADIR}/credproxy/netpolicy.apparmor\" ABSOLUTE BASE_DIR \"\${prefix}\")
  configure_file(\"${packaging}/netpolicy.apparmor.in\" \"\$ENV{DESTDIR}\${profile}\" @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${profile}\")")

# These need the package's user and its paths, so a plain installation leaves them out.
set(only_in_package COMPONENT service EXCLUDE_FROM_ALL)
install(FILES "${packaging}/credproxy.service" "${packaging}/netpolicy.service"
  DESTINATION /lib/systemd/system ${only_in_package})
install(FILES "${packaging}/policy.yaml" DESTINATION /etc/credproxy ${only_in_package})
install(FILES "${packaging}/logrotate" RENAME credproxy DESTINATION /etc/logrotate.d ${only_in_package})

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};credproxy;ALL;/" "${PROJECT_BINARY_DIR};credproxy;service;/")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The credproxy project" CACHE STRING "The Debian package's Maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "egress proxy that adds credentials for sandboxes")
set(CPACK_PACKAGE_DESCRIPTION "netpolicy runs a command in a sandbox whose only way out is credproxy, which
checks each request against an allowlist and adds the credential. netpolicy-oci
makes such a sandbox of a Docker or Podman container.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, init-system-helpers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "logrotate, skopeo, uidmap, umoci")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(name conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${packaging}/debian/${name}")
endforeach()
include(CPack)
