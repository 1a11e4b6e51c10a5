connections:
  folder:
    type: files
    url: ${BENCHMARK_FOLDER}
  shop:
    type: rest
    url: ${BENCHMARK_SHOP_URL}
    concurrency: 16
