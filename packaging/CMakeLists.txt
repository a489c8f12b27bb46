include(GNUInstallDirs)

coord_library(manual manual coord_cli)
add_executable(write-manuals manual/main.cpp)
target_link_libraries(write-manuals PRIVATE coord_manual coord_commands coord_agent_commands)
set_target_properties(write-manuals PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(share ${CMAKE_CURRENT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${share}/man/man1/coord.1 COMMAND write-manuals ${share} DEPENDS write-manuals VERBATIM)
add_custom_target(manuals ALL DEPENDS ${share}/man/man1/coord.1)

install(TARGETS coord coord-agent)
install(DIRECTORY ${share}/ TYPE DATA)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC
  REGEX "/(\\.coord|\\.pytest_cache|__pycache__)$" EXCLUDE)
install(FILES coord-agent.service DESTINATION lib/systemd/system)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The coord developers")
set(CPACK_PACKAGE_DESCRIPTION
  "coord runs a test suite across the GPUs of many machines and returns one report.
This package holds the coordinator, coord, and the agent, coord-agent.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS python3-pytest)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git, openssh-client, slurm-client")
include(CPack)
