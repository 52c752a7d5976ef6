graphweld_test(graph USES graph)
