data "system_info" "sample" {
}
