graphweld_test(import_onnx USES import_onnx LINKS gw_onnx_schema)
