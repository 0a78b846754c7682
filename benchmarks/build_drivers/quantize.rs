fn main() {
    let Some(pixels) = std::env::args().nth(1) else { return };
    let image: Vec<u8> = (0..4 * pixels.parse::<u32>().unwrap())
        .map(|i| (i.wrapping_mul(2654435761) >> 24) as u8)
        .collect();
    let palette = color_quant::NeuQuant::new(1, 256, &image);
    println!("{}", palette.index_of(&image[..4]));
}
