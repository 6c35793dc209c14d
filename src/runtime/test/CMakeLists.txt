belay_unit_tests(runtime FOLDERS . USES belay_coordinator belay_daemon)
