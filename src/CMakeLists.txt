# One target a folder, from the lowest floor up.

sortie_layer(base Boost::json OpenSSL::Crypto ${YAML_CPP_ARCHIVE} Threads::Threads)
set_source_files_properties(base/version.cpp PROPERTIES
                            COMPILE_DEFINITIONS SORTIE_VERSION="${PROJECT_VERSION}")

sortie_layer(core sortie_base)

sortie_layer(snapshot sortie_core zstd::libzstd_static)
sortie_layer(http sortie_base Boost::url OpenSSL::SSL)
sortie_layer(devices sortie_core ${CMAKE_DL_LIBS})

sortie_layer(api sortie_snapshot sortie_http)
sortie_layer(db sortie_snapshot SQLiteCpp SQLite::SQLite3)
sortie_layer(cloud sortie_core sortie_http CURL::libcurl)
sortie_layer(sandbox sortie_devices)

sortie_layer(pools sortie_api sortie_sandbox sortie_cloud sortie_db)
sortie_layer(store sortie_db sortie_cloud)

sortie_layer(cli sortie_api CLI11::CLI11)
sortie_sources(recipes ${PROJECT_SOURCE_DIR}/examples *.py *.yaml *.md *.txt *.csv .gitignore)
sortie_embed(cli recipe_files ${PROJECT_SOURCE_DIR}/examples ${recipes})

sortie_layer(runner sortie_api sortie_sandbox)
sortie_python_zip(${PROJECT_BINARY_DIR}/embedded/sortie-python.zip)
sortie_embed(runner python_files ${PROJECT_BINARY_DIR}/embedded sortie-python.zip)
sortie_sources(layouts ${PROJECT_SOURCE_DIR}/layouts *)
list(FILTER layouts EXCLUDE REGEX "__pycache__|ruff")
sortie_embed(runner layout_files ${PROJECT_SOURCE_DIR}/layouts ${layouts})

sortie_layer(server sortie_pools sortie_store spdlog::spdlog LibArchive::LibArchive ZLIB::ZLIB
             ${SODIUM_LIBRARY} ssh)
sortie_wheels(wheels ${PROJECT_BINARY_DIR}/embedded)
sortie_embed(server wheel_files ${PROJECT_BINARY_DIR}/embedded ${wheels})
# scripts/build-console makes the archive. Without it the server has no console, and says so.
set(console ${PROJECT_SOURCE_DIR}/build/console.tar)
if(NOT EXISTS ${console})
  file(WRITE ${console} "")
endif()
set_source_files_properties(server/console/files.cpp PROPERTIES OBJECT_DEPENDS ${console}
                            COMPILE_DEFINITIONS SORTIE_CONSOLE_TAR="${console}")

sortie_program(sortie cli PORTABLE)
sortie_program(sortie-runner runner PORTABLE)
sortie_program(sortied server)
# The kernel can then map its code in huge pages, which shortens each start and exit.
if(LLD)
  target_link_options(sortie PRIVATE -Wl,-z,max-page-size=0x200000,-z,separate-loadable-segments)
endif()
