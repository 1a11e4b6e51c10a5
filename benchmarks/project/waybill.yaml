environment: Test

connections:
  erp:
    type: service_layer
    url: ${BENCHMARK_ERP_URL}
    company: BENCHMARK
    username: manager
    password: ${BENCHMARK_ERP_PASSWORD}
    page_size: 500
  shop:
    type: rest
    url: ${BENCHMARK_SHOP_URL}
    concurrency: 16
