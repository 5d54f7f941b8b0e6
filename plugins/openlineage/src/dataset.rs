//! A run's inputs and outputs, with the facets that Runbell reads.

use std::borrow::Cow;

use crate::event::facets;
use crate::lenient::{Lenient, Scalar};
use crate::{quality, schema};

pub type Datasets<'a> = Lenient<Vec<Lenient<Dataset<'a>>>>;

facets! {
    "camelCase";

    pub struct Dataset<'a> {
        namespace: Scalar<'a>,
        name: Scalar<'a>,
        facets: Lenient<Facets<'a>>,
        input_facets: Lenient<Facets<'a>>,
        output_facets: Lenient<Facets<'a>>,
    }

    pub struct Facets<'a> {
        pub schema: Lenient<schema::Facet<'a>>,
        pub data_quality_assertions: Lenient<quality::Assertions<'a>>,
        /// Large, and wanted only once an assertion has failed.
        pub data_quality_metrics: Scalar<'a>,
    }
}

impl<'a> Dataset<'a> {
    pub fn namespace(&self) -> Cow<'a, str> {
        self.namespace.text().unwrap_or_default()
    }

    pub fn name(&self) -> Option<Cow<'a, str>> {
        self.name.text()
    }

    /// Producers differ on where a facet belongs.
    pub fn facets(&self) -> [&Facets<'a>; 3] {
        [&self.facets, &self.input_facets, &self.output_facets]
    }
}
