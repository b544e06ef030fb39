install(TARGETS warmroute DESTINATION bin COMPONENT program)
install(FILES LICENSE README.md DESTINATION share/doc/warmroute)
install(DIRECTORY docs DESTINATION share/doc/warmroute)

install(FILES deploy/completion/warmroute.bash DESTINATION share/bash-completion/completions
        RENAME warmroute)
install(FILES deploy/completion/_warmroute DESTINATION share/zsh/site-functions)
install(FILES deploy/completion/warmroute.fish DESTINATION share/fish/vendor_completions.d)

install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME warmroute.conf)
install(FILES deploy/systemd/warmroute.yaml DESTINATION share/warmroute)
install(FILES deploy/grafana/warmroute.json DESTINATION share/warmroute/grafana)
install(FILES deploy/prometheus/alerts.yml deploy/prometheus/prometheus.yml
        DESTINATION share/warmroute/prometheus)
install(PROGRAMS scripts/onnxruntime DESTINATION share/warmroute)

# `cmake --install --prefix` names the prefix only when it runs.
set(unit "${CMAKE_BINARY_DIR}/warmroute.service")
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
  configure_file(\"${PROJECT_SOURCE_DIR}/deploy/systemd/warmroute.service.in\" \"${unit}\" @ONLY)")
install(FILES "${unit}" DESTINATION lib/systemd/system)

# The Python router's name, for the program and for the shells that find completions by name.
function(warmroute_install_link folder name target)
  set(link "${CMAKE_BINARY_DIR}/install/${folder}/${name}")
  file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/install/${folder}")
  file(CREATE_LINK "${target}" "${link}" SYMBOLIC)
  install(FILES "${link}" DESTINATION "${folder}")
endfunction()
warmroute_install_link(bin vllm-router warmroute)
warmroute_install_link(share/bash-completion/completions vllm-router warmroute)
warmroute_install_link(share/fish/vendor_completions.d vllm-router.fish warmroute.fish)
